package engine

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Exists is false for a data folder in which no engine has run. Any other trouble is left for Open to name.
func Exists(dataDir string) bool {
	_, err := os.Stat(filepath.Join(dataDir, folderName))
	return !errors.Is(err, fs.ErrNotExist)
}
