version: 1
metadata:
  tooldrill:
    format: 1
    recorded_at: '2026-12-29T17:01:16+00:00'
    upstreams:
      gemini: http://127.0.0.1:40945
    prompt: Weather in 東京?
interactions:
- request:
    method: POST
    uri: http://127.0.0.1:40945/v1beta/models/gemini-2.5-flash:generateContent
    body: |
      {
        "contents": [
          {
            "role": "user",
            "parts": [
              {
                "text": "Weather in 東京?"
              }
            ]
          }
        ],
        "tools": [
          {
            "functionDeclarations": [
              {
                "name": "lookup",
                "parameters": {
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
      - application/json; charset=UTF-8
    body:
      string: |
        {
          "candidates": [
            {
              "content": {
                "parts": [
                  {
                    "functionCall": {
                      "name": "lookup",
                      "args": {
                        "city": "東京"
                      }
                    },
                    "thoughtSignature": "Et+/tooldrilgt1qKQNcV2U6+5nrge6V0eUARx0G478O1Bl2Sg=="
                  }
                ],
                "role": "model"
              },
              "finishReason": "STOP",
              "finishMessage": "Model generated function call(s).",
              "index": 0
            }
          ],
          "usageMetadata": {
            "promptTokenCount": 48,
            "candidatesTokenCount": 7,
            "totalTokenCount": 55,
            "promptTokensDetails": [
              {
                "modality": "TEXT",
                "tokenCount": 48
              }
            ],
            "serviceTier": "standard"
          },
          "modelVersion": "gemini-2.5-flash",
          "responseId": "w6SUUJ4beG7do4zgUhEjGyA"
        }
    status:
      code: 200
      message: OK
# end of exchange
- request:
    method: POST
    uri: http://127.0.0.1:40945/v1beta/models/gemini-2.5-flash:generateContent
    body: |
      {
        "contents": [
          {
            "role": "user",
            "parts": [
              {
                "text": "Weather in 東京?"
              }
            ]
          },
          {
            "parts": [
              {
                "functionCall": {
                  "name": "lookup",
                  "args": {
                    "city": "東京"
                  }
                },
                "thoughtSignature": "Et+/tooldrilgt1qKQNcV2U6+5nrge6V0eUARx0G478O1Bl2Sg=="
              }
            ],
            "role": "model"
          },
          {
            "role": "user",
            "parts": [
              {
                "functionResponse": {
                  "name": "lookup",
                  "response": {
                    "city": "東京",
                    "sky": "rain"
                  }
                }
              }
            ]
          }
        ],
        "tools": [
          {
            "functionDeclarations": [
              {
                "name": "lookup",
                "parameters": {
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
      - application/json; charset=UTF-8
    body:
      string: |
        {
          "candidates": [
            {
              "content": {
                "parts": [
                  {
                    "text": "Rain in 東京 🌧"
                  }
                ],
                "role": "model"
              },
              "finishReason": "STOP",
              "index": 0
            }
          ],
          "usageMetadata": {
            "promptTokenCount": 66,
            "candidatesTokenCount": 4,
            "totalTokenCount": 70,
            "promptTokensDetails": [
              {
                "modality": "TEXT",
                "tokenCount": 66
              }
            ],
            "serviceTier": "standard"
          },
          "modelVersion": "gemini-2.5-flash",
          "responseId": "e6Rz8ZPWIX0n0bmDi2LW0Ti"
        }
    status:
      code: 200
      message: OK
# end of exchange
