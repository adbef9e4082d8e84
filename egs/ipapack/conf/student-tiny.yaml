# For trying the recipe out.
base: ../../mini/conf/student.yaml
