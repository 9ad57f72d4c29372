# Not written by a command: each key that 4748b89 documents, but `dialect`, in one scenario.
version: 1
prompt: Weather in 東京?
stdin: ""
allow: [arguments.fault_skipped]
otherwise: A title
context_limit: 100000
rules_off: [empty_tools]
steps:
  - user: Weather in 東京?
  - say: Let me look.
    calls:
      - {call: lookup, args: {city: 東京}, as: tokyo, returns: {sky: rain}}
      - {call: lookup, args: {city: Paris}, fault: truncated_json}
  - call: lookup
    raw_args: '{ "city":"Rome" }'
    repeat: 2
    delay: 0.001
  - say: ${tokyo.city} has ${lookup.sky}, for $${0}.
    fault: {name: stream_cut, times: 1}
