package testproc

import "github.com/lockdir/lockdir"

// Abandoned waits for the request to return, and asks its lease. The writer is nil if
// the answer is false.
func (r *Request) Abandoned() (writer *lockdir.Party, err error) {
	r.proc.t.Helper()
	reply, err := r.proc.call(Call{Verb: "abandoned", ID: r.id})
	if reply.Yes {
		writer = &reply.Status.Holders[0]
	}
	return writer, err
}

// Abandon waits for the request to return, and abandons its lease.
func (r *Request) Abandon() error {
	r.proc.t.Helper()
	_, err := r.proc.call(Call{Verb: "abandon", ID: r.id})
	return err
}

// SetLabel waits for the request to return, and sets the label of its lease.
func (r *Request) SetLabel(text string) error {
	r.proc.t.Helper()
	_, err := r.proc.call(Call{Verb: "label", ID: r.id, Ask: Ask{Label: text}})
	return err
}
