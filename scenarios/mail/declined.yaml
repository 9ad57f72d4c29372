# The model invents a recipient. The user says no, and the model must be told.
prompt: Tell Sam that I will be late.
stdin: no
steps:
  - call: send_email
    args: {to: sam@example.invalid, body: I will be late.}
    returns: The user declined, and nothing was sent.
  - say: I have not sent it. What is Sam's address?
