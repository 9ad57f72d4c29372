# Not written by a command: each key that e447001 added to those of 4748b89, in one scenario.
prompt: Weather in ${city}?
vars: {city: 東京}
when: {model: gpt-*, user: Weather, tools: [lookup]}
sequence: false
answer_tool: final_answer
routes:
  POST /v1/embeddings: {data: [{embedding: [1.0]}]}
others:
  - when: {system: title, format: Title}
    optional: true
    steps: [{say: A title}]
steps:
  - call: lookup
    args: {city: "${city}"}
    expect: {user: 東京}
    usage: {input: 100, cached: 50, output: 10, reasoning: 5}
    pace: 0.001
  - say: Rain in ${lookup.city}
    finish: length
