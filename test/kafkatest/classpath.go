package kafkatest

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

//go:embed pom.xml
var pom []byte

const copyDependencies = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"

// classpath returns the broker's jars, which Maven fetches once for each version of the pom.
func classpath(ctx context.Context) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "commitaudit", fmt.Sprintf("kafka-%.6x", sha256.Sum256(pom)))
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return "", fmt.Errorf("wait for another test binary to fetch Kafka: %w", err)
	}
	defer func() { _ = lock.Unlock() }()

	jars := filepath.Join(dir, "jars")
	if _, err = os.Stat(jars); err != nil {
		err = fetchJars(ctx, jars)
	}
	return filepath.Join(jars, "*"), err
}

// fetchJars creates the folder whole or not at all.
func fetchJars(ctx context.Context, jars string) error {
	work, err := os.MkdirTemp(filepath.Dir(jars), "fetch-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(work) }()
	if err := os.WriteFile(filepath.Join(work, "pom.xml"), pom, 0o600); err != nil {
		return err
	}
	mvn := exec.CommandContext(ctx, "mvn", "--batch-mode", "--quiet", copyDependencies, "-DoutputDirectory=jars")
	mvn.Dir = work
	if output, err := mvn.CombinedOutput(); err != nil {
		return fmt.Errorf("fetch Kafka with Maven: %w\n%s", err, output)
	}
	return os.Rename(filepath.Join(work, "jars"), jars)
}
