package kafkatest

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"github.com/twmb/franz-go/pkg/kgo"
)

var (
	//go:embed pom.xml
	pom []byte
	//go:embed Broker.java
	launcher []byte
)

const copyDependencies = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"

// install returns the JVM's arguments for the broker's classes. It makes what the cache folder lacks: Kafka's jars,
// the compiled launcher, and an archive of loaded classes, which spares each start most of its work.
func install(ctx context.Context) ([]string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(cache, "commitaudit", fmt.Sprintf("kafka-%.6x", sha256.Sum256(pom)))
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, err
	}
	version, err := exec.CommandContext(ctx, "java", "--full-version").Output()
	if err != nil {
		return nil, fmt.Errorf("ask for Java's version: %w", err)
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return nil, fmt.Errorf("wait for another test binary to install Kafka: %w", err)
	}
	defer func() { _ = lock.Unlock() }()

	// An archive fits only the JVM and the classes that made it.
	name := filepath.Join(dir, fmt.Sprintf("broker-%.6x", sha256.Sum256(slices.Concat(launcher, version))))
	jars, jar, archive := filepath.Join(dir, "jars"), name+".jar", name+".jsa"
	classpath := jar + string(os.PathListSeparator) + filepath.Join(jars, "*")
	if err := makeOnce(jars, func(to string) error { return fetchJars(ctx, to) }); err != nil {
		return nil, err
	}
	if err := makeOnce(jar, func(to string) error { return compileLauncher(ctx, classpath, to) }); err != nil {
		return nil, err
	}
	err = makeOnce(archive, func(to string) error { return archiveClasses(ctx, classpath, to) })
	return []string{"-cp", classpath, "-XX:SharedArchiveFile=" + archive}, err
}

// makeOnce makes a missing file or folder whole or not at all. build gets a path in an empty folder.
func makeOnce(path string, build func(to string) error) error {
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	work, err := os.MkdirTemp(filepath.Dir(path), "work-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(work) }()
	built := filepath.Join(work, filepath.Base(path))
	if err := build(built); err != nil {
		return err
	}
	return os.Rename(built, path)
}

func runIn(ctx context.Context, dir, tool string, args ...string) error {
	cmd := exec.CommandContext(ctx, tool, args...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", tool, err, output)
	}
	return nil
}

func fetchJars(ctx context.Context, to string) error {
	work := filepath.Dir(to)
	if err := os.WriteFile(filepath.Join(work, "pom.xml"), pom, 0o600); err != nil {
		return err
	}
	return runIn(ctx, work, "mvn", "--batch-mode", "--quiet", copyDependencies, "-DoutputDirectory="+to)
}

func compileLauncher(ctx context.Context, classpath, to string) error {
	work := filepath.Dir(to)
	if err := os.WriteFile(filepath.Join(work, "Broker.java"), launcher, 0o600); err != nil {
		return err
	}
	if err := runIn(ctx, work, "javac", "--release", "17", "-proc:none", "-cp", classpath, "-d", "classes", "Broker.java"); err != nil {
		return err
	}
	return runIn(ctx, work, "jar", "--create", "--file", to, "-C", "classes", ".")
}

// archiveClasses has a broker serve a producer and a group, so that it loads the classes that most tests need.
func archiveClasses(ctx context.Context, classpath, to string) error {
	b, err := startWith(ctx, []string{"-cp", classpath, "-XX:ArchiveClassesAtExit=" + to}, Options{})
	if err != nil {
		return err
	}
	defer b.stop()
	client, err := kgo.NewClient(kgo.SeedBrokers(b.address), kgo.AllowAutoTopicCreation(), kgo.UnknownTopicRetries(-1),
		kgo.MetadataMinAge(50*time.Millisecond), kgo.ConsumerGroup("warm-up"), kgo.ConsumeTopics("warm-up"))
	if err != nil {
		return err
	}
	if err = client.ProduceSync(ctx, &kgo.Record{Topic: "warm-up"}).FirstErr(); err == nil {
		err = client.CommitRecords(ctx, client.PollFetches(ctx).Records()...)
	}
	client.Close()
	return errors.Join(err, b.stdin.Close(), b.java.Wait())
}
