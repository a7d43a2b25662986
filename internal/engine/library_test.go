//go:build linux || darwin

package engine

import (
	"testing"
)

func TestAPlatformWithoutTheEngineIsPointedToClickHouse(t *testing.T) {
	defer func(was release) { releases[platform] = was }(releases[platform])
	delete(releases, platform)
	_, err := Open(t.Context(), Options{Dir: t.TempDir()})
	wantError(t, err, "does not run on "+platform, "--clickhouse")
}
