"""Every message on the bus, in one module for each sender. Events are past tense."""
