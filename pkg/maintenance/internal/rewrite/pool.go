package rewrite

import "sync"

// pool runs jobs in the order in which they come, up to a number at once that may change.
type pool struct {
	mu            sync.Mutex
	waiting       []func()
	running, most int
}

func (p *pool) add(job func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting = append(p.waiting, job)
	p.fill()
}

// setLimit stops no job that has begun.
func (p *pool) setLimit(most int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.most = most
	p.fill()
}

func (p *pool) fill() {
	for range min(p.most-p.running, len(p.waiting)) {
		p.running++
		go p.work()
	}
}

func (p *pool) work() {
	for job := p.next(); job != nil; job = p.next() {
		job()
	}
}

// next returns nil to a worker that is not needed any more.
func (p *pool) next() func() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.waiting) == 0 || p.running > p.most {
		p.running--
		return nil
	}
	job := p.waiting[0]
	p.waiting[0] = nil
	p.waiting = p.waiting[1:]
	return job
}
