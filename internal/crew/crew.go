// Package crew runs short work on several cores.
package crew

import "sync"

// Run calls work with each number below n, all at once, and returns when they have. Number zero
// gets the caller's goroutine, which is awake and has grown its stack.
func Run(n int, work func(i int)) {
	var others sync.WaitGroup
	for i := 1; i < n; i++ {
		others.Go(func() { work(i) })
	}
	if n > 1 {
		// Go keeps the newest goroutine for its maker's core, and an idle core sleeps for some 60 µs
		// before it takes that one. This one takes the place, so that the others start at once.
		go func() {}()
	}
	work(0)
	others.Wait()
}
