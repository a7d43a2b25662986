// Package secrets reads passwords, tokens and certificates from files and variables.
package secrets

import (
	"fmt"
	"os"
	"strings"
)

// Secret names the file or the environment variable that holds a secret.
type Secret struct{ File, Env string }

func (s Secret) Given() bool { return s != Secret{} }

// Validate wants exactly one of the keys name-file and name-env.
func (s Secret) Validate(name string) error {
	if (s.File == "") == (s.Env == "") {
		return fmt.Errorf("give either %[1]s-file or %[1]s-env", name)
	}
	return nil
}

// Value is the secret, or nothing if none is named.
func (s Secret) Value(name string) (string, error) {
	if !s.Given() {
		return "", nil
	}
	return s.Read(name)
}

// Read drops a file's byte order mark and last line break, but keeps spaces, which a password may have.
func (s Secret) Read(name string) (string, error) {
	if s.File == "" {
		if secret := os.Getenv(s.Env); secret != "" {
			return secret, nil
		}
		return "", fmt.Errorf("%s-env: the variable %s is unset or empty", name, s.Env)
	}
	content, err := os.ReadFile(s.File)
	if err != nil {
		return "", fmt.Errorf("%s-file: %w", name, err)
	}
	secret := strings.TrimRight(strings.TrimPrefix(string(content), "\uFEFF"), "\r\n")
	if secret == "" {
		return "", fmt.Errorf("%s-file: %s is empty", name, s.File)
	}
	return secret, nil
}
