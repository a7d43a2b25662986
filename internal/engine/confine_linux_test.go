package engine

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"golang.org/x/sys/unix"

	"github.com/commitaudit/commitaudit/test/must"
)

func TestFileFunctionReadsNothingOfTheUsers(t *testing.T) {
	if version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION); errno != 0 || version < 2 {
		t.Skip("this kernel lacks Landlock 2")
	}
	t.Setenv("SOME_TOKEN", "secret")
	dir := t.TempDir()
	notes := filepath.Join(dir, "notes")
	must.Succeed(t, os.WriteFile(notes, []byte("secret"), 0o600))
	db := connect(t, open(t, Options{Dir: dir, Share: true}).ReadOnlyDSN())

	for _, path := range []string{notes, filepath.Join(dir, folderName, endpointFile)} {
		_, err := db.Exec("SELECT file(?)", path)
		wantError(t, err, "Permission denied")
	}
	var environment string
	must.Succeed(t, db.QueryRow("SELECT file('/proc/self/environ')").Scan(&environment))
	assert.False(t, strings.Contains(environment, "secret"), "the child inherited the owner's environment")
}
