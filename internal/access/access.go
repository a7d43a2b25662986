// Package access decides who may reach a listener.
package access

// Rules are those of every listener.
type Rules struct{}
