prompt: Hello. Please help me with this.
otherwise: OK.
steps:
- calls:
  - call: lookup
    args:
      city: Paris td897002x
  - call: lookup
    args:
      city: Paris td897003x
  fault: one_bad_call
- call: lookup
  args:
    city: Paris td897006x
- calls:
  - call: lookup
    args:
      city: Paris td897004x
  - call: lookup
    args:
      city: Paris td897005x
  fault: one_bad_call
- call: lookup
  args:
    city: Paris td897007x
- say: "That is all: 完了 \U0001F327\Ldone."
