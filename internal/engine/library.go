package engine

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
)

const (
	libraryName    = "libchdb.so"
	libraryVersion = "26.7.3-stable.1"
	// libraryVariable names a library to use instead of the fetched one.
	libraryVariable = "COMMITAUDIT_ENGINE_LIBRARY"
	platform        = runtime.GOOS + "/" + runtime.GOARCH
)

var errUnsupported = fmt.Errorf("the embedded ClickHouse does not run on %s", platform)

// release is the npm package in which ClickHouse's makers publish libchdb for one platform.
type release struct {
	name string
	// sha256 is the archive's. Without it, only npm's check against its registry applies.
	sha256 string
}

var releases = map[string]release{
	"linux/amd64":  {"@chdb/lib-linux-x64-gnu", "c0d32b129e988f2b9a9a31c9141aecf5e1e2453f9a079efc4d36ab8e3f92b2ad"},
	"linux/arm64":  {name: "@chdb/lib-linux-arm64-gnu"},
	"darwin/amd64": {name: "@chdb/lib-darwin-x64"},
	"darwin/arm64": {name: "@chdb/lib-darwin-arm64"},
}

// findLibrary returns the absolute path of libchdb, and fetches it if the machine has none.
func findLibrary(ctx context.Context, progress io.Writer) (string, error) {
	if _, supported := releases[platform]; !supported {
		return "", errUnsupported
	}
	if chosen := os.Getenv(libraryVariable); chosen != "" {
		if _, err := os.Stat(chosen); err != nil {
			return "", fmt.Errorf("%s: %w", libraryVariable, err)
		}
		return filepath.Abs(chosen)
	}
	self, err := os.Executable()
	if err == nil {
		// On macOS it is the link on the PATH, and not the unpacked archive.
		self, err = filepath.EvalSymlinks(self)
	}
	if err != nil {
		return "", err
	}
	if beside := filepath.Join(filepath.Dir(self), libraryName); exists(beside) {
		return beside, nil
	}
	return FetchLibrary(ctx, platform, progress)
}

// FetchLibrary returns the path of a platform's libchdb in the user's cache, and downloads it if it is not there.
func FetchLibrary(ctx context.Context, platform string, progress io.Writer) (string, error) {
	r, supported := releases[platform]
	if !supported {
		return "", fmt.Errorf("no embedded ClickHouse is published for %s", platform)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("no folder to keep %s in: %w", libraryName, err)
	}
	return r.fetch(ctx, filepath.Join(cache, "commitaudit", filepath.Base(r.name)+"-"+libraryVersion), progress)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
