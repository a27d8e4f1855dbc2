teamSettings: false
