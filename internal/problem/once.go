package problem

// Once keeps a plan from being applied twice, when it would report work that it did not do.
type Once struct{ used bool }

// Use fails from its second call on.
func (o *Once) Use() error {
	if o.used {
		return Usage("the plan has been applied already").Hint("make a new one")
	}
	o.used = true
	return nil
}
