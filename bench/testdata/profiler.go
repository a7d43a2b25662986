package main

import (
	"os"
	"os/signal"
	"runtime/pprof"
	"syscall"
)

// The benchmark adds this file to cmd/commitaudit. It profiles from the start until SIGTERM.
func init() {
	file, err := os.Create(os.Getenv("BENCH_PROFILE"))
	if err != nil || pprof.StartCPUProfile(file) != nil {
		return
	}
	ending := make(chan os.Signal, 1)
	signal.Notify(ending, syscall.SIGTERM)
	go func() {
		<-ending
		pprof.StopCPUProfile()
		if heap, err := os.Create(file.Name() + ".heap"); err == nil {
			_ = pprof.WriteHeapProfile(heap)
		}
	}()
}
