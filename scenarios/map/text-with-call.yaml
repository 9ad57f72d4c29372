# Text that comes with a call is not the answer.
prompt: 大阪駅の地図を見せて
steps:
  - say: 場所を調べます。
    call: geocoding
    args: {address: 大阪駅}
  - call: get_map
    args: {lat: "${geocoding.lat}", lng: "${geocoding.lng}"}
    returns: https://maps.example/?q=34.702485,135.495951
  - say: "地図はこちら: ${get_map}"
