prompt: Why is my invoice for May so high?
steps:
  - call: transfer_to_billing
others:
  - when: {system: You handle invoices}
    steps:
      - call: get_invoice
        args: {month: May}
      - say: It has a late fee of ${get_invoice.late_fee}.
      - user: But I paid on time.
      - call: give_credit
        args: {amount: "${get_invoice.late_fee}", reason: paid on time}
        returns: {credited: 10}
      - say: I have taken it off your next invoice.
