"""Stripe's own Python client, against the sandbox."""

import uuid

import pytest
import stripe


def open_intent(sandbox, card="pm_card_visa", options=None, **params):
    params = {"amount": 1200, "currency": "usd", "payment_method": card, **params}
    return sandbox.payment_intents.create(params, options)


def test_an_intent_is_opened_confirmed_and_retrieved(sandbox):
    intent = open_intent(sandbox, metadata={"order_id": "42"})
    assert isinstance(intent, stripe.PaymentIntent)
    assert (intent.status, intent.amount_received) == ("requires_confirmation", 0)

    assert sandbox.payment_intents.confirm(intent.id).status == "succeeded"
    intent = sandbox.payment_intents.retrieve(intent.id)
    assert (intent.amount_received, intent.metadata["order_id"]) == (1200, "42")


def test_a_decline_is_a_card_error_and_leaves_the_intent_cancellable(sandbox):
    with pytest.raises(stripe.CardError) as raised:
        open_intent(sandbox, "pm_card_visa_chargeDeclinedInsufficientFunds", confirm=True)

    error = raised.value.error
    assert (error.code, error.decline_code) == ("card_declined", "insufficient_funds")
    assert error.payment_intent.status == "requires_payment_method"
    assert sandbox.payment_intents.cancel(error.payment_intent.id).status == "canceled"


@pytest.mark.parametrize("action", ["confirm", "cancel"])
def test_a_succeeded_intent_is_final(sandbox, action):
    intent = open_intent(sandbox, confirm=True)
    with pytest.raises(stripe.InvalidRequestError) as raised:
        getattr(sandbox.payment_intents, action)(intent.id)
    assert raised.value.code == "payment_intent_unexpected_state"


def test_refunds_add_up_to_the_amount_and_no_further(sandbox):
    of_intent = {"payment_intent": open_intent(sandbox, confirm=True).id}
    part = sandbox.refunds.create({**of_intent, "amount": 200})
    assert isinstance(part, stripe.Refund)
    assert sandbox.refunds.retrieve(part.id).status == "succeeded"
    sandbox.refunds.create(of_intent)

    with pytest.raises(stripe.InvalidRequestError) as raised:
        sandbox.refunds.create(of_intent)
    assert raised.value.code == "charge_already_refunded"
    assert [refund.amount for refund in sandbox.refunds.list(of_intent)] == [1000, 200]


def test_a_key_replays_its_answer_and_refuses_other_parameters(sandbox):
    options = {"idempotency_key": str(uuid.uuid4())}
    assert open_intent(sandbox, options=options).id == open_intent(sandbox, options=options).id
    with pytest.raises(stripe.IdempotencyError):
        open_intent(sandbox, options=options, amount=1300)


def test_the_clients_own_retry_recovers_a_lost_response(sandbox):
    intent = open_intent(sandbox, "pm_sandbox_lost_response")
    intent = sandbox.payment_intents.confirm(intent.id)
    assert intent.status == "succeeded"
    assert intent.last_response.headers["Idempotent-Replayed"] == "true"


def test_a_flaky_card_raises_each_kind_of_passing_error(sandbox):
    intent = open_intent(sandbox, "pm_sandbox_flaky")
    for error in (stripe.APIError, stripe.RateLimitError):
        with pytest.raises(error):
            sandbox.payment_intents.confirm(intent.id)
    assert sandbox.payment_intents.confirm(intent.id).status == "succeeded"


def test_automatic_paging_finds_every_intent_once(sandbox):
    made = [open_intent(sandbox).id for _ in range(7)]
    listed = [intent.id for intent in sandbox.payment_intents.list({"limit": 3}).auto_paging_iter()]
    assert listed[:7] == made[::-1]
    assert len(listed) == len(set(listed))


@pytest.mark.parametrize(("param", "value"), [("amount", 49), ("payment_method", "pm_unknown")])
def test_a_bad_parameter_is_named(sandbox, param, value):
    with pytest.raises(stripe.InvalidRequestError) as raised:
        open_intent(sandbox, **{param: value})
    assert raised.value.param == param


def test_a_wrong_key_is_an_authentication_error(sandbox_with_wrong_key):
    with pytest.raises(stripe.AuthenticationError):
        sandbox_with_wrong_key.payment_intents.list()
