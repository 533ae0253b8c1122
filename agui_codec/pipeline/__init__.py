"""Events to checked events: compatibility, middleware, enforcement, chunks, verification."""
