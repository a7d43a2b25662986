package main

import "errors"

type reportCommand struct{}

func (reportCommand) Run() error { return errors.New("not built yet") }
