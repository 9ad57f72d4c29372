"""Tests of the help desk, to copy. From the project's root: pytest examples/tests"""

from triage_app import Desk, book_visit, check_line, find_customer, get_invoice, give_credit

import tooldrill

HANDOFFS = ["transfer_to_billing", "transfer_to_tech"]


def test_billing_keeps_the_customer_in_the_next_turn(drill):
    drill.play("scenarios/triage/late-fee.yaml")
    credit = drill.watch(give_credit)
    drill.converse(lambda: Desk().send)
    assert [call.arguments["amount"] for call in credit.calls] == [10]


def test_an_outage_gets_a_visit(drill):
    drill.play("scenarios/triage/outage.yaml")
    assert "Monday" in Desk().send("My line at 4 Mill Lane is dead.")


@tooldrill.audit(tools=[*HANDOFFS, find_customer, get_invoice, give_credit, check_line, book_visit])
def test_audit(drill):
    drill.converse(lambda: Desk().send)
