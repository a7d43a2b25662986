package kafkaauth

// Validate checks a secret that is not Kafka's. Its keys are name-file and name-env.
func (s Secret) Validate(name string) error { return s.validate(name) }

// Value reads such a secret, or nothing if none is named.
func (s Secret) Value(name string) (string, error) {
	if !s.given() {
		return "", nil
	}
	return s.read(name)
}
