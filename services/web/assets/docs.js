const dark = matchMedia("(prefers-color-scheme: dark)");
const matchTheme = () => document.documentElement.classList.toggle("dark-mode", dark.matches);
dark.addEventListener("change", matchTheme);
matchTheme();

// Swagger UI is a classic script, which leaves this global behind.
Reflect.get(
  window,
  "SwaggerUIBundle",
)({
  url: "/openapi.json",
  dom_id: "#swagger",
  // By default it shows a badge from another site.
  validatorUrl: null,
});
