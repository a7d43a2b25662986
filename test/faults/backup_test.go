//go:build linux

package faults

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/commitaudit/commitaudit/test/must"
)

func TestCopyOfAStoppedFolderIsABackup(t *testing.T) {
	t.Parallel()
	dir, restored, archive := filepath.Join(t.TempDir(), "data"), t.TempDir(), filepath.Join(t.TempDir(), "backup.tar")
	tar := func(args ...string) {
		t.Helper()
		if output, err := exec.Command("tar", args...).CombinedOutput(); err != nil {
			t.Fatalf("tar: %v\n%s", err, output)
		}
	}
	tr := newTrial(t, "--data", dir)
	time.Sleep(2 * time.Second)
	tr.serve.stop()
	tar("-cf", archive, "-C", dir, ".")
	must.Succeed(t, os.RemoveAll(dir))
	tar("-xf", archive, "-C", restored)
	tr.serve.flags = []string{"--data", restored}
	tr.serve.start()
	tr.verify()
}

// serverWithBackups is a server whose configuration allows backups, and the folder for them.
func serverWithBackups(t *testing.T) (db database, backups string) {
	t.Helper()
	dir := t.TempDir()
	home := filepath.Join(dir, "commitaudit-engine", "clickhouse")
	backups = filepath.Join(home, "backups")
	must.Succeed(t, errors.Join(os.MkdirAll(backups, 0o700), os.Mkdir(filepath.Join(home, "config.d"), 0o700),
		os.WriteFile(filepath.Join(home, "config.d", "backups.xml"), []byte("<clickhouse><backups><allowed_path>"+backups+"</allowed_path></backups></clickhouse>"), 0o600)))
	return openDatabase(t, dir), backups
}

func TestBackupOfARunningServerIsRestoredOnAnother(t *testing.T) {
	t.Parallel()
	old, oldBackups := serverWithBackups(t)
	fresh, freshBackups := serverWithBackups(t)
	tr := newTrial(t, "--clickhouse", old.dsn)
	time.Sleep(2 * time.Second)
	before := tr.load.progress()
	old.run("BACKUP DATABASE commitaudit TO File('audit.tar')")
	tr.load.stop()
	tr.serve.stop()

	must.Succeed(t, os.Rename(filepath.Join(oldBackups, "audit.tar"), filepath.Join(freshBackups, "audit.tar")))
	fresh.run("RESTORE DATABASE commitaudit FROM File('audit.tar')")
	tr.serve.flags = []string{"--clickhouse", fresh.dsn}
	tr.serve.start()
	// The backup has to hold all that was acknowledged before it began. Only the rest is sent again.
	tr.load.start(before)
	tr.verify()
}
