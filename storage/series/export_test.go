package series

// Seal ends every bucket's generation without flushing it.
func (s *Store) Seal() { s.seal(s.Held()) }
