//go:build linux || darwin

package engine

import (
	"strings"
	"testing"
)

func TestAPlatformWithoutTheEngineIsPointedToClickHouse(t *testing.T) {
	defer func(was release) { releases[platform] = was }(releases[platform])
	delete(releases, platform)
	_, err := Open(t.Context(), Options{Dir: t.TempDir()})
	if err == nil || !strings.Contains(err.Error(), "does not run on "+platform) || !strings.Contains(err.Error(), "--clickhouse") {
		t.Errorf("got %v", err)
	}
}
