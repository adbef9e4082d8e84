base: xeus-joint
