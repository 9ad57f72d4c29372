version: 1
metadata:
  tooldrill:
    format: 1
    recorded_at: '2026-12-29T17:01:14+00:00'
    upstreams:
      anthropic: http://127.0.0.1:40945
    prompt: Weather in 東京?
interactions:
- request:
    method: POST
    uri: http://127.0.0.1:40945/v1/messages
    body: |
      {
        "model": "claude-sonnet-4-5",
        "tools": [
          {
            "name": "lookup",
            "input_schema": {
              "type": "object",
              "properties": {
                "city": {
                  "type": "string"
                }
              },
              "required": [
                "city"
              ]
            }
          }
        ],
        "max_tokens": 100,
        "messages": [
          {
            "role": "user",
            "content": "Weather in 東京?"
          }
        ]
      }
    headers:
      content-type:
      - application/json
  response:
    headers:
      content-type:
      - application/json
      request-id:
      - req_01eapXBKaPJAaTGASjseG3tu
    body:
      string: |
        {
          "model": "claude-sonnet-4-5",
          "id": "msg_01CcVQXoyEh1BBx5nQ7p12S7",
          "type": "message",
          "role": "assistant",
          "content": [
            {
              "type": "tool_use",
              "id": "toolu_01163610eWP2p3mZPU6mMjO3",
              "name": "lookup",
              "input": {
                "city": "東京"
              },
              "caller": {
                "type": "direct"
              }
            }
          ],
          "stop_reason": "tool_use",
          "stop_sequence": null,
          "stop_details": null,
          "usage": {
            "input_tokens": 48,
            "cache_creation_input_tokens": 0,
            "cache_read_input_tokens": 0,
            "output_tokens": 7,
            "cache_creation": {
              "ephemeral_5m_input_tokens": 0,
              "ephemeral_1h_input_tokens": 0
            },
            "service_tier": "standard",
            "inference_geo": "not_available"
          }
        }
    status:
      code: 200
      message: OK
# end of exchange
- request:
    method: POST
    uri: http://127.0.0.1:40945/v1/messages
    body: |
      {
        "model": "claude-sonnet-4-5",
        "tools": [
          {
            "name": "lookup",
            "input_schema": {
              "type": "object",
              "properties": {
                "city": {
                  "type": "string"
                }
              },
              "required": [
                "city"
              ]
            }
          }
        ],
        "max_tokens": 100,
        "messages": [
          {
            "role": "user",
            "content": "Weather in 東京?"
          },
          {
            "role": "assistant",
            "content": [
              {
                "type": "tool_use",
                "id": "toolu_01163610eWP2p3mZPU6mMjO3",
                "name": "lookup",
                "input": {
                  "city": "東京"
                },
                "caller": {
                  "type": "direct"
                }
              }
            ]
          },
          {
            "role": "user",
            "content": [
              {
                "type": "tool_result",
                "tool_use_id": "toolu_01163610eWP2p3mZPU6mMjO3",
                "content": "{\"city\": \"\\u6771\\u4eac\", \"sky\": \"rain\"}"
              }
            ]
          }
        ]
      }
    headers:
      content-type:
      - application/json
  response:
    headers:
      content-type:
      - application/json
      request-id:
      - req_013bxi3CD5A09SxZ400WGK20
    body:
      string: |
        {
          "model": "claude-sonnet-4-5",
          "id": "msg_01dSfE4tsXTMc6kvjoYItYeR",
          "type": "message",
          "role": "assistant",
          "content": [
            {
              "type": "text",
              "text": "Rain in 東京 🌧"
            }
          ],
          "stop_reason": "end_turn",
          "stop_sequence": null,
          "stop_details": null,
          "usage": {
            "input_tokens": 69,
            "cache_creation_input_tokens": 0,
            "cache_read_input_tokens": 0,
            "output_tokens": 4,
            "cache_creation": {
              "ephemeral_5m_input_tokens": 0,
              "ephemeral_1h_input_tokens": 0
            },
            "service_tier": "standard",
            "inference_geo": "not_available"
          }
        }
    status:
      code: 200
      message: OK
# end of exchange
