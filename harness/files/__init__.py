"""Opening, recording, comparing and converting scenarios, cassettes, logs and traces."""
