prompt: Hello. Please help me with this.
otherwise: OK.
steps:
- call: lookup
  args:
    city: Paris td960001x
- call: lookup
  args:
    city: Paris td960002x
  fault: rate_limit
- say: "That is all: 完了 \U0001F327\Ldone."
