version: 1
metadata:
  tooldrill:
    format: 1
    recorded_at: '2026-12-25T20:00:48+00:00'
    upstream: http://127.0.0.1:8089/v1
    prompt: What is the weather in Tokyo?
interactions:
- request:
    method: POST
    uri: http://127.0.0.1:8089/v1/chat/completions
    body: |
      {
        "model": "gpt-4o-mini",
        "stream": true,
        "messages": [
          {
            "role": "user",
            "content": "What is the weather in Tokyo?"
          }
        ],
        "max_tokens": 200,
        "tools": [
          {
            "type": "function",
            "function": {
              "name": "get_weather",
              "description": "Get the current weather in a city",
              "parameters": {
                "type": "object",
                "properties": {
                  "city": {
                    "type": "string"
                  },
                  "unit": {
                    "type": "string",
                    "enum": [
                      "°C",
                      "°F"
                    ]
                  }
                },
                "required": [
                  "city"
                ],
                "additionalProperties": false
              }
            }
          }
        ]
      }
    headers:
      content-type:
      - application/json
  response:
    headers:
      content-type:
      - text/event-stream
    body:
      string: |+
        data: {"choices":[{"finish_reason":null,"index":0,"delta":{"role":"assistant","content":null}}],"created":1798228851,"id":"chatcmpl-Y7KrNL1sYR1gYbINVJaga4HvauJCxuvV","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

        data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"id":"uJubmRdWsM2SgjI6MEATsDDYnhPdi5ei","type":"function","function":{"name":"get_weather","arguments":"{"}}]}}],"created":1798228852,"id":"chatcmpl-Y7KrNL1sYR1gYbINVJaga4HvauJCxuvV","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

        data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"\""}}]}}],"created":1798228853,"id":"chatcmpl-Y7KrNL1sYR1gYbINVJaga4HvauJCxuvV","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

        data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"city"}}]}}],"created":1798228853,"id":"chatcmpl-Y7KrNL1sYR1gYbINVJaga4HvauJCxuvV","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

        data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"\":"}}]}}],"created":1798228853,"id":"chatcmpl-Y7KrNL1sYR1gYbINVJaga4HvauJCxuvV","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

        data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":" \""}}]}}],"created":1798228853,"id":"chatcmpl-Y7KrNL1sYR1gYbINVJaga4HvauJCxuvV","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

        data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"To"}}]}}],"created":1798228853,"id":"chatcmpl-Y7KrNL1sYR1gYbINVJaga4HvauJCxuvV","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

        data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"kyo"}}]}}],"created":1798228853,"id":"chatcmpl-Y7KrNL1sYR1gYbINVJaga4HvauJCxuvV","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

        data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"\""}}]}}],"created":1798228853,"id":"chatcmpl-Y7KrNL1sYR1gYbINVJaga4HvauJCxuvV","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

        data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"}"}}]}}],"created":1798228853,"id":"chatcmpl-Y7KrNL1sYR1gYbINVJaga4HvauJCxuvV","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

        data: {"choices":[{"finish_reason":"tool_calls","index":0,"delta":{}}],"created":1798228854,"id":"chatcmpl-Y7KrNL1sYR1gYbINVJaga4HvauJCxuvV","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk","timings":{"cache_n":0,"prompt_n":220,"prompt_ms":1557.41,"prompt_per_token_ms":7.079136363636364,"prompt_per_second":141.26016912694794,"predicted_n":32,"predicted_ms":3475.111,"predicted_per_token_ms":108.59721875,"predicted_per_second":9.20833895665491}}

        data: [DONE]

    status:
      code: 200
      message: OK
# end of exchange
- request:
    method: POST
    uri: http://127.0.0.1:8089/v1/chat/completions
    body: |
      {
        "model": "gpt-4o-mini",
        "stream": true,
        "messages": [
          {
            "role": "user",
            "content": "What is the weather in Tokyo?"
          },
          {
            "role": "assistant",
            "content": null,
            "tool_calls": [
              {
                "id": "uJubmRdWsM2SgjI6MEATsDDYnhPdi5ei",
                "type": "function",
                "function": {
                  "name": "get_weather",
                  "arguments": "{\"city\": \"Tokyo\"}"
                }
              }
            ]
          },
          {
            "role": "tool",
            "tool_call_id": "uJubmRdWsM2SgjI6MEATsDDYnhPdi5ei",
            "content": "{\"city\": \"Tokyo\", \"temperature\": 18, \"unit\": \"°C\"}"
          }
        ],
        "max_tokens": 200,
        "tools": [
          {
            "type": "function",
            "function": {
              "name": "get_weather",
              "description": "Get the current weather in a city",
              "parameters": {
                "type": "object",
                "properties": {
                  "city": {
                    "type": "string"
                  },
                  "unit": {
                    "type": "string",
                    "enum": [
                      "°C",
                      "°F"
                    ]
                  }
                },
                "required": [
                  "city"
                ],
                "additionalProperties": false
              }
            }
          }
        ]
      }
    headers:
      content-type:
      - application/json
  response:
    headers:
      content-type:
      - text/event-stream
    body:
      string: |+
        data: {"choices":[{"finish_reason":null,"index":0,"delta":{"role":"assistant","content":null}}],"created":1798228855,"id":"chatcmpl-s06XtoK3bVbdog2bUh1sdBo1GcpNEY1l","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

        data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"It"}}],"created":1798228855,"id":"chatcmpl-s06XtoK3bVbdog2bUh1sdBo1GcpNEY1l","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

        data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" is"}}],"created":1798228855,"id":"chatcmpl-s06XtoK3bVbdog2bUh1sdBo1GcpNEY1l","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

        data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" "}}],"created":1798228856,"id":"chatcmpl-s06XtoK3bVbdog2bUh1sdBo1GcpNEY1l","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

        data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"1"}}],"created":1798228856,"id":"chatcmpl-s06XtoK3bVbdog2bUh1sdBo1GcpNEY1l","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

        data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"8"}}],"created":1798228856,"id":"chatcmpl-s06XtoK3bVbdog2bUh1sdBo1GcpNEY1l","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

        data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"°"}}],"created":1798228856,"id":"chatcmpl-s06XtoK3bVbdog2bUh1sdBo1GcpNEY1l","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

        data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"C"}}],"created":1798228856,"id":"chatcmpl-s06XtoK3bVbdog2bUh1sdBo1GcpNEY1l","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

        data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" in"}}],"created":1798228856,"id":"chatcmpl-s06XtoK3bVbdog2bUh1sdBo1GcpNEY1l","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

        data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" Tokyo"}}],"created":1798228856,"id":"chatcmpl-s06XtoK3bVbdog2bUh1sdBo1GcpNEY1l","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

        data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"."}}],"created":1798228856,"id":"chatcmpl-s06XtoK3bVbdog2bUh1sdBo1GcpNEY1l","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

        data: {"choices":[{"finish_reason":"stop","index":0,"delta":{}}],"created":1798228856,"id":"chatcmpl-s06XtoK3bVbdog2bUh1sdBo1GcpNEY1l","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk","timings":{"cache_n":251,"prompt_n":40,"prompt_ms":1086.533,"prompt_per_token_ms":27.163324999999997,"prompt_per_second":36.81434434112908,"predicted_n":11,"predicted_ms":1139.702,"predicted_per_token_ms":103.60927272727272,"predicted_per_second":9.651645781090144}}

        data: [DONE]

    status:
      code: 200
      message: OK
# end of exchange
