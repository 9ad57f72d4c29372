prompt: How long does a parcel take? Mine is order A-17.
steps:
  - call: lookup_order
    args: {order: A-17}
    returns: {status: shipped}
    expect: {system: two to four days}  # the help page that retrieval must find
  - say: Your ${lookup_order.item} has shipped, and takes two to four days.
  - user: Thank you!
  - say: You are welcome.
others:
  - when: {model: "*-mini", tools: []}
    steps: [{say: "Where is my kettle?"}]
