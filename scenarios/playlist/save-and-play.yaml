# Three user turns: plain talk, a call after the user agrees, and a tool that fails.
prompt: 비 오는 날 듣기 좋은 노래를 추천해 줘
steps:
  - say: "'우산'과 '비도 오고 그래서'를 추천해요. 저장할까요?"
  - user: 응, 저장해 줘
  - call: save_playlist_as_csv
    args:
      playlist_csv: |
        제목;가수
        우산;에픽하이
        비도 오고 그래서;헤이즈
    returns: 2곡을 저장했습니다
  - say: ${save_playlist_as_csv}.
  - user: 첫 곡 틀어 줘
  - call: play_song
    args: {title: 우산}
    returns: "오류: 스피커가 연결되어 있지 않습니다"
  - say: 스피커를 연결해 주세요.
