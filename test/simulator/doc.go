// Package simulator generates consumer histories whose faults are known, to
// test the whole path from spans to findings.
//
// A history is played out in true time: a coordinator (coordinator.go) hands
// the partitions of a log (log.go) to processes (process.go) that consume them
// with sound or faulty habits (habits.go, loops.go). All that they do enters a
// ledger, exported or not. The truth (truth.go, fate.go, cause.go) is then read
// off that ledger one record at a time.
//
// The package shares no logic with the analyzers, and must not: it is their
// second opinion. The truth is exact for each record that the exported evidence
// decides. For any other it is weaker: nothing false is confirmed, and no loss
// is silent (diff.go). Where the analyzers fall short, known.go names the fault.
//
// A history with detours (detours.go) adds content to the records (message.go)
// and handlers that retry, forward and transact (handler.go). Its truth
// (detours_truth.go, detours_commits.go) demands what the evidence shows,
// tolerates what only the ledger does, and rules out the rest.
package simulator
