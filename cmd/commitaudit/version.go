package main

import (
	"fmt"
	"runtime/debug"
)

type versionCommand struct{}

func (versionCommand) Run() error {
	build, _ := debug.ReadBuildInfo()
	_, err := fmt.Printf("commitaudit %s, built with %s\n", build.Main.Version, build.GoVersion)
	return err
}
