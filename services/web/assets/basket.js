// The basket is the browser's own. The server hears of it only as an order.

/** @typedef {{sku: string, name: string, price: number, quantity: number}} Line */

const KEY = "basket";

/** @returns {Line[]} */
export function lines() {
  return JSON.parse(localStorage.getItem(KEY) ?? "[]");
}

export function total() {
  return lines().reduce((sum, { price, quantity }) => sum + price * quantity, 0);
}

/** @param {string} sku */
export function quantityOf(sku) {
  return lines().find((line) => line.sku === sku)?.quantity ?? 0;
}

/**
 * Adds or replaces a line. A quantity of 0 removes it.
 * @param {Line} line
 */
export function put(line) {
  const bySku = new Map([...lines(), line].map((line) => [line.sku, line]));
  const kept = [...bySku.values()].filter(({ quantity }) => quantity > 0);
  localStorage.setItem(KEY, JSON.stringify(kept));
}

export function empty() {
  localStorage.removeItem(KEY);
}
