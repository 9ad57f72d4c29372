prompt: Hello. Please help me with this.
otherwise: OK.
steps:
- call: lookup
  args:
    city: Paris td9x
  fault: cut_off
- say: "That is all: 完了 \U0001F327\Ldone."
