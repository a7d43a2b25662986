// Package guard decides who may reach a listener.
package guard

// Rules are those of every listener.
type Rules struct{}
