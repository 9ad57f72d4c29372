prompt: Please refund order A-17.
steps:
  - call: lookup_order
    args: {order: A-17}
  - call: issue_refund
    args: {order: A-17, amount: "${lookup_order.price}"}
    returns: {status: waiting for the customer's approval}
    expect: {system: Never refund over}
  - say: Please approve the refund of ${issue_refund.amount}.
others:
  - when: {model: "*-mini", tools: []}
    steps: [{say: A refund}]
