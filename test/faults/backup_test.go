//go:build linux

package faults

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
)

func TestCopyOfAStoppedFolderIsABackup(t *testing.T) {
	t.Parallel()
	dir, restored, archive := filepath.Join(t.TempDir(), "data"), t.TempDir(), filepath.Join(t.TempDir(), "backup.tar")
	tr := newTrial(t, "--data", dir)
	time.Sleep(2 * time.Second)
	tr.serve.Stop()
	rig.Output(t, exec.Command("tar", "-cf", archive, "-C", dir, "."))
	must.Succeed(t, os.RemoveAll(dir))
	rig.Output(t, exec.Command("tar", "-xf", archive, "-C", restored))
	tr.serve.Flags = []string{"--data", restored}
	tr.serve.Start()
	tr.verify()
}

// serverWithBackups is a server whose configuration allows backups, and the folder for them.
func serverWithBackups(t *testing.T) (db *rig.ClickHouse, backups string) {
	t.Helper()
	dir := t.TempDir()
	db, backups = rig.NewClickHouse(t, dir), filepath.Join(dir, "commitaudit-engine", "clickhouse", "backups")
	db.Settings = "<backups><allowed_path>" + backups + "</allowed_path></backups>"
	must.Succeed(t, os.MkdirAll(backups, 0o700))
	return db.Start(), backups
}

func TestBackupOfARunningServerIsRestoredOnAnother(t *testing.T) {
	t.Parallel()
	old, oldBackups := serverWithBackups(t)
	fresh, freshBackups := serverWithBackups(t)
	tr := newTrial(t, "--clickhouse", old.DSN())
	time.Sleep(2 * time.Second)
	before := tr.load.progress()
	old.Execute("BACKUP DATABASE commitaudit TO File('audit.tar')")
	tr.load.stop()
	tr.serve.Stop()

	must.Succeed(t, os.Rename(filepath.Join(oldBackups, "audit.tar"), filepath.Join(freshBackups, "audit.tar")))
	fresh.Execute("RESTORE DATABASE commitaudit FROM File('audit.tar')")
	tr.serve.Flags = []string{"--clickhouse", fresh.DSN()}
	tr.serve.Start()
	// The backup has to hold all that was acknowledged before it began. Only the rest is sent again.
	tr.load.start(before)
	tr.verify()
}
