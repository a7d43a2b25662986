package main

import (
	"os"
	"regexp"
	"runtime"
	"strings"
	"unsafe"
)

// passwords finds that of a DSN, before its host or in its query.
var passwords = regexp.MustCompile(`://[^:/@]*:(.+)@|[?&]password=([^&]+)`)

// hidePasswords returns a copy of the arguments, and blots any password out of those that the process list shows.
func hidePasswords() []string {
	args := make([]string, len(os.Args)-1)
	for i, arg := range os.Args[1:] {
		// Except on Windows, these strings are the process's own argument memory.
		args[i] = strings.Clone(arg)
		if runtime.GOOS == "windows" {
			continue
		}
		shown := unsafe.Slice(unsafe.StringData(arg), len(arg))
		for _, match := range passwords.FindAllStringSubmatchIndex(args[i], -1) {
			for at := max(match[2], match[4]); at < max(match[3], match[5]); at++ {
				shown[at] = '*'
			}
		}
	}
	return args
}
