base: xeus-interctc
