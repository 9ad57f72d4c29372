prompt: Hello. Please help me with this.
otherwise: OK.
steps:
- calls:
  - call: lookup
    args:
      city: Paris td36001x
  - call: lookup
    args:
      city: Paris td36002x
- call: lookup
  args:
    city: Paris td36003x
- calls:
  - call: lookup
    args:
      city: Paris td36004x
  - call: lookup
    args:
      city: Paris td36005x
  - call: lookup
    args:
      city: Paris td36006x
- call: lookup
  args:
    city: Paris td36007x
- call: lookup
  args:
    city: Paris td36008x
- calls:
  - call: lookup
    args:
      city: Paris td36009x
  - call: lookup
    args:
      city: Paris td36010x
- calls:
  - call: lookup
    args:
      city: Paris td36011x
  - call: lookup
    args:
      city: Paris td36012x
  - call: lookup
    args:
      city: Paris td36013x
  - call: lookup
    args:
      city: Paris td36014x
- call: lookup
  args:
    city: Paris td36015x
- calls:
  - call: lookup
    args:
      city: Paris td36016x
  - call: lookup
    args:
      city: Paris td36017x
  - call: lookup
    args:
      city: Paris td36018x
- say: "That is all: 完了 \U0001F327\Ldone."
