package engine

// confine does nothing here, so the read-only user's file() function reads whatever the owner can.
func confine() error { return nil }
