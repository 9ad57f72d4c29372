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
- call: lookup
  args:
    city: Paris td3x
- calls:
  - call: lookup
    args:
      city: Paris td4x
  - call: lookup
    args:
      city: Paris td5x
  - call: lookup
    args:
      city: Paris td6x
- call: lookup
  args:
    city: Paris td7x
- call: lookup
  args:
    city: Paris td8x
- calls:
  - call: lookup
    args:
      city: Paris td9x
  - call: lookup
    args:
      city: Paris td10x
- calls:
  - call: lookup
    args:
      city: Paris td11x
  - call: lookup
    args:
      city: Paris td12x
  - call: lookup
    args:
      city: Paris td13x
  - call: lookup
    args:
      city: Paris td14x
- call: lookup
  args:
    city: Paris td15x
- calls:
  - call: lookup
    args:
      city: Paris td16x
  - call: lookup
    args:
      city: Paris td17x
  - call: lookup
    args:
      city: Paris td18x
- say: "That is all: 完了 \U0001F327\Ldone."
