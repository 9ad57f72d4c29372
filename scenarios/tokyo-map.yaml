prompt: 東京駅の地図を見せて
steps:
  - call: geocoding
    args: {address: 東京駅}
    returns: {lat: 35.681236, lng: 139.767125}
  - call: get_map
    args: {lat: "${geocoding.lat}", lng: "${geocoding.lng}"}
  - say: "地図はこちら: ${get_map}"
