package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// folderName keeps the engine's files apart from whatever else is in the data folder.
const folderName = "commitaudit-engine"

// The files in the engine's folder.
const (
	// shareLock is held by a long-lived owner, even while it waits for ownerLock.
	shareLock = "share.lock"
	// ownerLock is held by the process that runs the engine.
	ownerLock = "owner.lock"
	// endpointFile holds the passwords, so it lies outside childFolder.
	endpointFile = "endpoint.json"
	// childFolder is where the engine works, and the only place of the user's that it may read.
	childFolder = "clickhouse"
)

// The files in childFolder.
const (
	// childLock is held by the engine itself, which outlives a killed owner by a moment.
	childLock     = "child.lock"
	configFile    = "config.xml"
	usersFile     = "users.xml"
	overridesFile = "overrides.xml"
	// portFile is written by the engine once it listens.
	portFile = "port"
	logFile  = "engine.log"
)

// folder is the absolute path of the engine's private folder, or of its childFolder.
type folder string

func makeFolder(dataDir string) (folder, error) {
	if dataDir == "" {
		return "", errors.New("no data folder given")
	}
	path, err := filepath.Abs(filepath.Join(dataDir, folderName))
	if err == nil {
		err = os.MkdirAll(filepath.Join(path, childFolder), 0o700)
	}
	if err == nil {
		// A folder that was copied or restored may have lost its mode.
		err = os.Chmod(path, 0o700)
	}
	if err != nil {
		return "", fmt.Errorf("data folder %s: %w", dataDir, err)
	}
	return folder(path), nil
}

func (f folder) child() folder { return folder(f.path(childFolder)) }

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

func (f folder) write(name string, data []byte) error { return os.WriteFile(f.path(name), data, 0o600) }

// override leaves xml, if there is any, where ClickHouse merges it into a file of its configuration.
func (f folder) override(file, xml string) error {
	merged := strings.TrimSuffix(file, ".xml") + ".d"
	if xml == "" {
		return f.remove(filepath.Join(merged, overridesFile))
	}
	return errors.Join(os.MkdirAll(f.path(merged), 0o700), f.write(filepath.Join(merged, overridesFile), []byte(xml)))
}

func (f folder) remove(name string) error {
	if err := os.Remove(f.path(name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// tryWriting says why the folder takes no new file, if it does not.
func (f folder) tryWriting() error {
	const name = "trial"
	return errors.Join(f.write(name, make([]byte, 1<<20)), f.remove(name))
}
