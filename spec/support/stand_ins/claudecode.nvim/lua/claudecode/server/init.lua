return { state = {} }
