// Package release tests the ways in which users get commitaudit: from the repository's URL, and from an archive.
// The tests take the last commit, not the work tree.
package release
