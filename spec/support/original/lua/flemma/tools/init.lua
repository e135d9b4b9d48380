return { stand_in = true }
