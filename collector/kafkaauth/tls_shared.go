package kafkaauth

import "crypto/tls"

// Config reads the files, for a connection that is not to Kafka.
func (t *TLS) Config() (*tls.Config, error) { return t.config() }
