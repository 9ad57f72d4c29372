prompt: Weather in 東京?
otherwise: OK.
steps:
- calls:
  - call: lookup
    args:
      city: Paris td1x
  - call: lookup
    args:
      city: Paris td2x
  fault: one_bad_call
- call: lookup
  args:
    city: Paris td3x
- say: "That is all: 完了 \U0001F327\Ldone."
