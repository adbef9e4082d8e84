base: xeus-hierctc
