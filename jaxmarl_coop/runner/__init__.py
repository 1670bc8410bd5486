"""The one runner of every learner: settings, devices, the host loop and the run folder."""
